/* {{ banner }}
 *
 * Runs the command streams on an {{ hardware.name }}. Arm's driver is used if its header is on the
 * include path; otherwise a small polling driver. Define TINSMITH_ETHOSU_ARM_DRIVER as 1 or 0 to
 * decide that yourself. */
#include "{{ lib }}_npu.h"

#include "{{ lib }}_constants.h"

#if !defined(TINSMITH_ETHOSU_ARM_DRIVER) && defined(__has_include)
#if __has_include("ethosu_driver.h")
#define TINSMITH_ETHOSU_ARM_DRIVER 1
#endif
#endif

#define BUS_ALIGNMENT 16u
#define WRITABLE_PORTS {{ hardware.writable_ports | length }}

typedef struct {
    const uint8_t *payload, *weights;
    uint32_t payload_bytes, weight_bytes, stream_offset;
} job_t;

static const job_t jobs[] = {
{% for job in jobs %}
    {{ "{" }}{{ job.payload | c_value }}, {{ job.weights | c_value }},
     sizeof {{ job.payload | c_value }}, sizeof {{ job.weights | c_value }}, {{ job.layout.stream_offset }}},
{% endfor %}
};
{% if fast_bytes %}

{{ LIB }}_ZEROED("fast_ram") __attribute__((aligned(32))) static uint8_t fast_ram[{{ fast_bytes }}];
{% endif %}

/* The stream refers to three regions by number. The stream's own memory is listed after them. */
enum { WEIGHTS, ARENA, FAST_RAM, STREAM, AREA_COUNT };

typedef struct {
    uint64_t bus_address;
    uint32_t memory_class;
} area_t;

static int locate(area_t *area, const void *memory, size_t bytes, int is_written)
{
    const int port = tinsmith_port_map(memory, bytes, is_written, &area->bus_address);
    area->memory_class = 2u * (uint32_t)port;
    if (port < 0 || (is_written && port >= WRITABLE_PORTS)) {
        return TINSMITH_ERR_UNREACHABLE;
    }
    return (uint32_t)area->bus_address % BUS_ALIGNMENT ? TINSMITH_ERR_ALIGNMENT : TINSMITH_OK;
}

static int locate_all(area_t areas[AREA_COUNT], const job_t *job, void *arena)
{
    const uint32_t stream_bytes = job->payload_bytes - job->stream_offset;
    int status = locate(&areas[ARENA], arena, {{ LIB }}_ARENA_SIZE, 1);
    if (status == TINSMITH_OK) {
        status = locate(&areas[WEIGHTS], job->weights, job->weight_bytes, 0);
    }
    if (status == TINSMITH_OK) {
        status = locate(&areas[STREAM], job->payload + job->stream_offset, stream_bytes, 0);
    }
    if (status == TINSMITH_OK) {
{% if fast_bytes %}
        status = locate(&areas[FAST_RAM], fast_ram, sizeof fast_ram, 1);
{% else %}
        status = locate(&areas[FAST_RAM], arena, 0, 1); /* unused, but it must be valid */
{% endif %}
    }
    return status;
}

static int check_memories(void *arena)
{
    int status = TINSMITH_OK;
    for (size_t job = 0; job < sizeof jobs / sizeof jobs[0] && status == TINSMITH_OK; job++) {
        area_t areas[AREA_COUNT];
        status = locate_all(areas, &jobs[job], arena);
        if (status == TINSMITH_OK) {
            /* Start-up code may have copied these to RAM, through the cache. */
            tinsmith_port_cache_clean(jobs[job].payload, jobs[job].payload_bytes);
            tinsmith_port_cache_clean(jobs[job].weights, jobs[job].weight_bytes);
        }
    }
    return status;
}

/* The NPU does not see the CPU's cache. */
static void hand_to_npu(void *arena)
{
    tinsmith_port_cache_clean(arena, {{ LIB }}_ARENA_SIZE);
{% if fast_bytes %}
    tinsmith_port_cache_clean(fast_ram, sizeof fast_ram);
{% endif %}
}

static void take_from_npu(void *arena)
{
    tinsmith_port_cache_invalidate(arena, {{ LIB }}_ARENA_SIZE);
{% if fast_bytes %}
    tinsmith_port_cache_invalidate(fast_ram, sizeof fast_ram);
{% endif %}
}

#if defined(TINSMITH_ETHOSU_ARM_DRIVER) && TINSMITH_ETHOSU_ARM_DRIVER

{% include "backends/ethos_u/templates/arm_driver.c" %}

#else

{% include "backends/ethos_u/templates/own_driver.c" %}

#endif
