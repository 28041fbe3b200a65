/* FIFO n feeds the first data memory of quadrant n. The FIFOs get a word each in turn. */
KERNEL int {{ name }}(const place_t *place, const int8_t *source, uint32_t channel_stride,
                       uint32_t pixel_stride, uint32_t count)
{
    for (uint32_t pixel = 0; pixel < count; pixel += {{ 4 if planar else 1 }}) {
        uint32_t at = pixel * pixel_stride;
        for (uint32_t fifo = 0, channel = 0; channel < place->channels; fifo++) {
            uint32_t lanes = LANES_OF(place, 4 * fifo);
            if (!lanes) {
                continue;
            }
{% if planar %}
            const uint32_t word = four_pixels(source + at, pixel_stride, count - pixel);
            at += channel_stride, channel++;
{% else %}
            uint32_t word = 0;
            for (uint32_t shift = 0; lanes; lanes >>= 1, shift += 8) {
                if (lanes & 1) {
                    word |= (uint32_t)(uint8_t)source[at] << shift;
                    at += channel_stride, channel++;
                }
            }
{% endif %}
            const int status = {{ lib }}_npu_push({{ fifo }}, word);
            if (status != TINSMITH_OK) {
                return status;
            }
        }
    }
    return TINSMITH_OK;
}
