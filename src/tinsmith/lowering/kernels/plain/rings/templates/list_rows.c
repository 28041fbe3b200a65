typedef struct {
    const int32_t *places; /* for each row, 8 times its offset, plus which of the sources it lies in */
    int32_t count, ring_rows, row_bytes;
    int32_t scratch_offset;
} row_list_t;

/* Lists where each row lies. The first source is a ring, in which offsets count from its first row. */
KERNEL const int8_t *const *{{ name }}(const row_list_t *rows, const void *const *sources, void *scratch)
{
    char *const room = (char *)scratch + rows->scratch_offset;
    const int8_t **const list = (const int8_t **)(void *)(room + (uintptr_t)room % sizeof *list);
    const int32_t size = rows->ring_rows * rows->row_bytes;
    const int32_t first = ring_position(sources[0], rows->ring_rows) * rows->row_bytes;
    const int32_t *const places = rows->places;

    UNROLL(1)
    for (int32_t n = 0, count = rows->count; n < count; n++) {
        const int32_t source = places[n] & 7;
        int32_t offset = places[n] >> 3;
        if (source == 0) {
            offset += first + (int32_t)sizeof(uint32_t) - (offset + first < size ? 0 : size);
        }
        list[n] = (const int8_t *)sources[source] + offset;
    }
    return list;
}
