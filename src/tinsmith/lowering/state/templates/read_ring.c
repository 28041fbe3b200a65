/* Copies `bytes` from `start` on out of `count` rows of a window: a ring's rows and the new frames. */
KERNEL void {{ name }}(const void *ring, int32_t rows, int32_t row_bytes, const void *frames, int32_t first_frame,
    int32_t row, int32_t step, int32_t count, int32_t start, int32_t bytes, void *target)
{
    const int32_t position = ring_position(ring, rows), are_adjacent = step == 1 && bytes == row_bytes;
    uint8_t *to = (uint8_t *)target;

    while (count > 0) {
        const int32_t run = are_adjacent ? rows_together(rows, position, row, count) : 1;
        {{ copy }}(window_row(ring, rows, row_bytes, position, frames, first_frame, row) + start, to, run * bytes);
        to += run * bytes;
        row += run * step;
        count -= run;
    }
}
