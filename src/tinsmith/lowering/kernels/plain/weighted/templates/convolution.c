{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set T = form.value | c_type %}
typedef struct {
    filters_{{ form.name }}_t filters; /* [filter][row][column][input channel of the group] */
    window_t window;
    int32_t input_channels, group_inputs, group_outputs;
    int32_t first_inside, end_inside; /* the output columns that read no padding beside them */
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }}, {{ T }} *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row), count = layer->filters.count;
    const int32_t channels = layer->input_channels, depth = layer->group_inputs;
    const int32_t row_size = {{ "0" if lists_rows else "columns->input * channels" }};
    walk_t walk;
    walk.value_row_step = rows->dilation * row_size;
    walk.value_run_step = columns->dilation * channels;
    walk.weight_row_step = columns->taps * depth;
    walk.weight_run_step = depth;
    walk.pixel_step = columns->stride * channels;
    walk.filter_step = rows->taps * walk.weight_row_step;
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(rows, y);
        for (int32_t x = 0; x < layer->window.output_width;) {
            const taps_t across = taps_inside(columns, x);
            const int is_empty = !down.count || !across.count;
            const int32_t pixels = !is_empty && x >= layer->first_inside && x + 1 < layer->end_inside ? 2 : 1;
            const int32_t corner = (down.position - top) * row_size + across.position * channels;
            const int32_t first_weight = down.first * walk.weight_row_step + across.first * depth;
            /* Taps that are neighbours in memory are summed as one run. */
            walk.rows = down.count;
            walk.runs = walk.value_run_step == depth ? across.count > 0 : across.count;
            walk.length = walk.value_run_step == depth ? across.count * depth : depth;

            for (int32_t filter = 0, at = corner; filter < count; filter += layer->group_outputs, at += depth) {
                {{ apply }}(&layer->filters, &walk, pixels, {{ "input + (down.position - top), " if lists_rows else "input + " }}(is_empty ? 0 : at),
                    layer->filters.weights + (is_empty ? 0 : first_weight), filter, filter + layer->group_outputs, output);
            }
            x += pixels;
            output += pixels * count;
        }
    }
}
