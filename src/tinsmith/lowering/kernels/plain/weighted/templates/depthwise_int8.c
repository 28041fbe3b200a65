{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
typedef struct {
    filters_t filters; /* [row][column][filter] */
    window_t window;
    int32_t input_channels, input_zero_point, multiplier;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
                      int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row);
    const int32_t count = layer->filters.count, zero = layer->input_zero_point;
    const int32_t row_size = {{ "0" if lists_rows else "columns->input * layer->input_channels" }};
    const int32_t tap_step = columns->dilation * layer->input_channels;
    const int8_t *const weights = layer->filters.weights;
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(rows, y);
        for (int32_t x = 0; x < layer->window.output_width; x++) {
            const taps_t across = taps_inside(columns, x);
            int32_t corner = (down.position - top) * row_size + across.position * layer->input_channels;

            for (int32_t filter = 0, channel_end = layer->multiplier; filter < count;) {
                int32_t sum = 0;
                for (int32_t row = 0; row < down.count; row++) {
                    const int32_t value = corner + row * rows->dilation * row_size;
                    const int32_t weight = ((down.first + row) * columns->taps + across.first) * count + filter;
                    for (int32_t tap = 0; tap < across.count; tap++) {
                        sum += (input{{ "[down.position - top + row]" if lists_rows }}[value + tap * tap_step] - zero) * weights[weight + tap * count];
                    }
                }
                *output++ = filter_result(&layer->filters, filter, sum);
                if (++filter == channel_end) {
                    channel_end += layer->multiplier;
                    corner++;
                }
            }
        }
    }
}
