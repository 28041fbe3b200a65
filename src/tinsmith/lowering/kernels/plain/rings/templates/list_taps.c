/* Lists in `scratch` where each tap's row lies, from its byte `start` on, for an output `skip` rows later. */
KERNEL const int8_t **{{ name }}(const tap_rows_t *taps, const void *ring, const void *frames,
    int32_t skip, int32_t start, void *scratch)
{
    const int8_t **const list = (const int8_t **)(void *)((char *)scratch + (uintptr_t)scratch % sizeof *list);
    const int8_t **tap = list, **const end = list + taps->count;
    const int32_t size = taps->rows * taps->row_bytes, step = taps->step * taps->row_bytes;
    const int32_t first = ring_position(ring, taps->rows) * taps->row_bytes;
    const int8_t *const values = (const int8_t *)ring + sizeof(uint32_t) + start;
    int32_t at = (taps->first + skip) * taps->row_bytes;

    UNROLL(1)
    for (; at < 0; at += step) {
        if (tap == end) { return list; }
        *tap++ = (const int8_t *)frames + start + (at - taps->first_frame * taps->row_bytes);
    }
    UNROLL(1)
    for (at += first; at < size; at += step) {
        if (tap == end) { return list; }
        *tap++ = values + at;
    }
    UNROLL(1)
    for (at -= size; at < first; at += step) {
        if (tap == end) { return list; }
        *tap++ = values + at;
    }
    UNROLL(1)
    for (at -= first; tap != end; at += step) {
        *tap++ = (const int8_t *)frames + start + at;
    }
    return list;
}
