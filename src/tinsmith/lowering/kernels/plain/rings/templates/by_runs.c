{% set T = value | c_type %}
{% set first = "layer->rows_before + " if "before" in edges else "" %}
typedef struct {
    {{ band }}_t band;
    tap_rows_t taps;
    int32_t outputs, skip, start, output_size{% for side in edges %}, rows_{{ side }}{% endfor %};
} {{ name }}_t;

/* For each output pixel, hands its rows of a ring and of the new frames to a kernel that accumulates them. */
KERNEL void {{ name }}(const {{ name }}_t *layer, const void *frames, const void *ring,
    {% for side in edges %}const {{ T }} *{{ side }}, {% endfor %}{{ T }} *output, int32_t first_row, int32_t end_row, void *scratch)
{
    const tap_rows_t *const taps = &layer->taps;
    const int32_t position = ring_position(ring, taps->rows);
    (void)first_row, (void)end_row;

{% if "before" in edges %}
    {{ band }}(&layer->band, before, output, 0, layer->rows_before, scratch);
{% endif %}
    for (int32_t n = 0; n < layer->outputs; n++) {
        UNROLL(1)
        for (int32_t tap = 0; tap < taps->count;) {
            const int32_t row = taps->first + n * layer->skip + tap * taps->step;
            const int32_t end = tap + {{ "rows_together(taps->rows, position, row, taps->count - tap)" if is_one_block else "1" }};
            const void *const values = window_row(ring, taps->rows, taps->row_bytes, position, frames, taps->first_frame, row) + layer->start;
            {{ band }}(&layer->band, (const {{ T }} *)values, output + n * layer->output_size, {{ first }}tap, {{ first }}end, scratch);
            tap = end;
        }
    }
{% if "after" in edges %}
    const int32_t done = {{ first }}taps->count;
    {{ band }}(&layer->band, after, output, done, done + layer->rows_after, scratch);
{% endif %}
}
