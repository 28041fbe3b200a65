/* Puts a new row in the place of a ring's oldest. */
KERNEL void {{ name }}(void *ring, int32_t rows, int32_t row_bytes, const void *frame)
{
{% if is_newest_first %}
    const int32_t first = ring_position(ring, rows), position = (first ? first : rows) - 1;

    *(uint32_t *)ring = (uint32_t)position;
{% else %}
    const int32_t position = ring_position(ring, rows);

    *(uint32_t *)ring = (uint32_t)(position + 1 < rows ? position + 1 : 0);
{% endif %}
    {{ copy }}(frame, (uint8_t *)ring + sizeof(uint32_t) + position * row_bytes, row_bytes);
}
