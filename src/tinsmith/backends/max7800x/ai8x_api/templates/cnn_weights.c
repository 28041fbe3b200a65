#define KERNEL_WORD_BYTES 9u
#define PROCESSOR_PITCH {{ chip.kernel_pitch | hex }}u

/* Runs of an address, a count of 72-bit words and their bytes, most significant first; then 0. */
static const uint32_t kernels[] = KERNELS;

static uint32_t run_length(const uint32_t *run)
{
    return 2 + (run[1] * KERNEL_WORD_BYTES + 3) / 4;
}

int cnn_load_weights(void)
{
    for (const uint32_t *run = kernels; run[0] != 0; run += run_length(run)) {
        *(volatile uint8_t *)(uintptr_t)(run[0] + 1) = 1; /* sets the load pointer */
        memcpy32((uint32_t *)(uintptr_t)run[0], run + 2, (int)run_length(run) - 2);
    }
    return CNN_OK;
}

/* A kernel word reads back from 16 bytes of addresses: its top byte, then two lots of four. */
int cnn_verify_weights(void)
{
    for (const uint32_t *run = kernels; run[0] != 0; run += run_length(run)) {
        uint32_t address = run[0] + 3 * (run[0] % PROCESSOR_PITCH), byte = 0;
        for (uint32_t word = 0; word < run[1]; word++, address += 16) {
            for (uint32_t part = 0; part < 3; part++) {
                uint32_t expected = 0;
                for (const uint32_t end = byte + (part == 0 ? 1 : 4); byte < end; byte++) {
                    expected = expected << 8 | (run[2 + byte / 4] >> (24 - byte % 4 * 8) & 0xFF);
                }
                if (WORD_AT(address + 4 * part) != expected) {
                    return CNN_FAIL;
                }
            }
        }
    }
    return CNN_OK;
}

{% if image.bias_runs %}
static void load_bias_run(uint32_t address, const uint8_t *values, uint32_t count)
{
    for (uint32_t index = 0; index < count; index++) {
        WORD_AT(address + 4 * index) = values[index];
    }
}

{% endif %}
int cnn_load_bias(void)
{
{% for run in image.bias_runs %}
    static const uint8_t bias_{{ loop.index0 }}[] = BIAS_{{ loop.index0 }};
{% endfor %}
{% for run in image.bias_runs %}
    load_bias_run({{ chip.bias_address(run.quadrant, run.entry) | hex }}u, bias_{{ loop.index0 }}, COUNT(bias_{{ loop.index0 }}));
{% endfor %}
    return CNN_OK;
}
