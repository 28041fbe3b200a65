{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
typedef struct {
    window_t window;
    void (*pool)({{ read_from.parameter(lists_rows, name="corner") }}, int8_t *output, int32_t pixels, int32_t rows, int32_t columns{{ ", int32_t start" if lists_rows }});
    int32_t channels{{ ", output_min, output_max" if clamps }};
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
                        int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row);
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(&layer->window.rows, y);
        for (int32_t x = 0, pixels; x < layer->window.output_width; x += pixels) {
            const taps_t across = taps_inside(columns, x);
            /* All the whole windows of a row are taken together. */
            const int32_t room = columns->input - across.position - columns->taps;
            pixels = across.count == columns->taps ? room / columns->stride + 1 : 1;
{% if lists_rows %}
            layer->pool(input + (down.position - top), output, pixels, down.count, across.count, across.position * layer->channels);
{% else %}
            layer->pool(input + ((down.position - top) * columns->input + across.position) * layer->channels,
                        output, pixels, down.count, across.count);
{% endif %}
{% if clamps %}
            for (int32_t left = pixels * layer->channels; left > 0; left--, output++) {
                *output = (int8_t)clamp(*output, layer->output_min, layer->output_max);
            }
{% else %}
            output += pixels * layer->channels;
{% endif %}
        }
    }
}
