/* The board's code calls ethosu_init and routes the interrupt. Address translation and the
 * timeout are those of the SDK's own hooks. */
#include "ethosu_driver.h"

#define REGION_COUNT 3

/* The driver keeps pointers to these arrays for as long as a job runs. */
{{ LIB }}_ZEROED("state") static struct {
    uint64_t bases[REGION_COUNT];
    size_t sizes[REGION_COUNT];
    struct ethosu_driver *driver;
} session;

static int open_session(const job_t *job, void *arena)
{
    area_t areas[AREA_COUNT];
    const int status = locate_all(areas, job, arena);
    if (status != TINSMITH_OK) {
        return status;
    }
    session.bases[WEIGHTS] = (uintptr_t)job->weights;
    session.sizes[WEIGHTS] = job->weight_bytes;
    session.bases[ARENA] = (uintptr_t)arena;
    session.sizes[ARENA] = {{ LIB }}_ARENA_SIZE;
    session.bases[FAST_RAM] = (uintptr_t){{ "fast_ram" if fast_bytes else "arena" }};
    session.sizes[FAST_RAM] = {{ fast_bytes }};
    session.driver = ethosu_reserve_driver();
    hand_to_npu(arena);
    return session.driver ? TINSMITH_OK : TINSMITH_ERR_NPU;
}

static int close_session(int result, void *arena)
{
    ethosu_release_driver(session.driver);
    take_from_npu(arena);
    return result == 0 ? TINSMITH_OK : TINSMITH_ERR_NPU;
}

int {{ lib }}_npu_init(void *arena)
{
    return check_memories(arena);
}

int {{ lib }}_npu_run(int job, void *arena)
{
    const int status = open_session(&jobs[job], arena);
    if (status != TINSMITH_OK) {
        return status;
    }
    const int result = ethosu_invoke_v3(session.driver, jobs[job].payload, (int)jobs[job].payload_bytes,
                                        session.bases, session.sizes, REGION_COUNT, NULL);
    return close_session(result, arena);
}

int {{ lib }}_npu_start(int job, void *arena)
{
    const int status = open_session(&jobs[job], arena);
    if (status != TINSMITH_OK) {
        return status;
    }
    const int result = ethosu_invoke_async(session.driver, jobs[job].payload, (int)jobs[job].payload_bytes,
                                           session.bases, session.sizes, REGION_COUNT, NULL);
    return result == 0 ? TINSMITH_OK : close_session(result, arena);
}

int {{ lib }}_npu_poll(int job, void *arena)
{
    const int result = ethosu_wait(session.driver, 0);
    (void)job;
    return result == 1 ? TINSMITH_BUSY : close_session(result, arena);
}

void {{ lib }}_npu_cancel(void)
{
    ethosu_wait(session.driver, 1);
    ethosu_release_driver(session.driver);
}
