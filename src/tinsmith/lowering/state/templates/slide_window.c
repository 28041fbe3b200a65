/* Drops the oldest `new_bytes` of each plane of a window, and puts as many from the frames at its {{ "start" if is_newest_first else "end" }}. */
KERNEL void {{ name }}(void *window, int32_t planes, int32_t plane_bytes, int32_t new_bytes, const void *frames)
{
    uint8_t *to = (uint8_t *)window;
    const uint8_t *from = (const uint8_t *)frames;

    {{ copy }}({{ "to, to + new_bytes" if is_newest_first else "to + new_bytes, to" }}, planes * plane_bytes - new_bytes);
    UNROLL(1)
    do {
        to += plane_bytes;
        {{ copy }}(from, to - {{ "plane_bytes" if is_newest_first else "new_bytes" }}, new_bytes);
        from += new_bytes;
    } while (--planes > 0);
}
