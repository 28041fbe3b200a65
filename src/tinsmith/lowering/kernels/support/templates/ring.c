/* A ring is a word that says which row is the first, and then its rows. A damaged word counts as 0. */
HELPER int32_t ring_position(const void *ring, int32_t rows)
{
    const uint32_t position = *(const uint32_t *)ring;
    return position < (uint32_t)rows ? (int32_t)position : 0;
}

/* A window is the ring's rows, from 0 on, and the new frames from `first_frame` on. That is the row after the ring's
 * last, or a negative one if the newest come first. */
HELPER const int8_t *window_row(const void *ring, int32_t rows, int32_t row_bytes, int32_t position,
                                const void *frames, int32_t first_frame, int32_t row)
{
    const int32_t slot = position + row < rows ? position + row : position + row - rows;
    return (uint32_t)row < (uint32_t)rows ? (const int8_t *)ring + sizeof(uint32_t) + slot * row_bytes
                                          : (const int8_t *)frames + (row - first_frame) * row_bytes;
}

/* How many rows of that window, from `row` on, lie in one block. */
HELPER int32_t rows_together(int32_t rows, int32_t position, int32_t row, int32_t most)
{
    const int32_t wrap = rows - position, run = row < 0 ? -row : row < wrap ? wrap - row : row < rows ? rows - row : most;
    return run < most ? run : most;
}
