/* From [plane][frame][size bytes] to [frame][plane][size bytes]. */
KERNEL void mix_planes(const void *source, void *target, int32_t planes, int32_t frames, int32_t size)
{
    const uint8_t *from = (const uint8_t *)source;

    for (int32_t plane = 0; plane < planes; plane++) {
        UNROLL(1)
        for (int32_t frame = 0; frame < frames; frame++) {
            volatile uint8_t *const to = (uint8_t *)target + (frame * planes + plane) * size; /* or it would become a call of memcpy */
            UNROLL(1)
            for (int32_t i = 0; i < size; i++) {
                to[i] = *from++;
            }
        }
    }
}
