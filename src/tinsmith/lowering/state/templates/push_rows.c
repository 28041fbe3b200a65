/* Puts `count` new rows in the place of a ring's oldest. */
KERNEL void {{ name }}(void *ring, int32_t rows, int32_t row_bytes, const void *frames, int32_t count)
{
    uint8_t *const values = (uint8_t *)ring + sizeof(uint32_t);
{% if is_newest_first %}
    const int32_t first = ring_position(ring, rows), position = first - count + (first < count ? rows : 0), room = rows - position;
{% else %}
    const int32_t position = ring_position(ring, rows), room = rows - position;
{% endif %}

    {{ copy }}(frames, values + position * row_bytes, (count < room ? count : room) * row_bytes);
    if (count > room) {
        {{ copy }}((const uint8_t *)frames + room * row_bytes, values, (count - room) * row_bytes);
    }
    *(uint32_t *)ring = (uint32_t){{ "position" if is_newest_first else "(count < room ? position + count : count - room)" }};
}
