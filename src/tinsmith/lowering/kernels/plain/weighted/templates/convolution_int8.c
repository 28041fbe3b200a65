{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
typedef struct {
    filters_t filters; /* [filter][row][column][input channel of the group] */
    window_t window;
    int32_t input_channels, input_zero_point, group_inputs, group_outputs;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
                        int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row);
    const int32_t depth = layer->group_inputs, zero = layer->input_zero_point;
    const int32_t row_size = {{ "0" if lists_rows else "columns->input * layer->input_channels" }};
    const int32_t tap_step = columns->dilation * layer->input_channels;
    const int32_t filter_row_size = columns->taps * depth;
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(rows, y);
        for (int32_t x = 0; x < layer->window.output_width; x++) {
            const taps_t across = taps_inside(columns, x);
            /* Taps that are neighbours in memory are summed as one run. */
            const int32_t run_count = tap_step == depth ? across.count > 0 : across.count;
            const int32_t run_size = tap_step == depth ? across.count * depth : depth;
            int32_t corner = (down.position - top) * row_size + across.position * layer->input_channels;
            int32_t weight_corner = down.first * filter_row_size + across.first * depth;

            for (int32_t filter = 0, group_end = layer->group_outputs; filter < layer->filters.count;) {
                int32_t sum = 0;
                for (int32_t row = 0; row < down.count; row++) {
                    for (int32_t run = 0; run < run_count; run++) {
                        const int8_t *values = input{{ "[down.position - top + row]" if lists_rows }} + (corner + row * rows->dilation * row_size + run * tap_step);
                        const int8_t *weights = layer->filters.weights + (weight_corner + row * filter_row_size + run * depth);
                        for (int32_t i = 0; i < run_size; i++) {
                            sum += (values[i] - zero) * weights[i];
                        }
                    }
                }
                *output++ = filter_result(&layer->filters, filter, sum);
                weight_corner += rows->taps * filter_row_size;
                if (++filter == group_end) {
                    group_end += layer->group_outputs;
                    corner += depth;
                }
            }
        }
    }
}
