{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/plain/weighted/templates/operands.jinja" as read %}
{% set T, W, F = form.value | c_type, form.weight | c_type, read.factor_type(form) %}
typedef struct {
    filters_{{ form.name }}_t filters; /* [row][column][filter] */
    window_t window;
    int32_t input_channels, multiplier;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }}, {{ T }} *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const filters_{{ form.name }}_t filters = layer->filters;
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row), count = filters.count;
    const int32_t row_size = {{ "0" if lists_rows else "columns->input * layer->input_channels" }};
    const int32_t tap_step = columns->dilation * layer->input_channels;
{{ read.zero_points(form, "filters.") }}    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(rows, y);
        for (int32_t x = 0; x < layer->window.output_width; x++) {
            const taps_t across = taps_inside(columns, x);
            const int32_t corner = (down.position - top) * row_size + across.position * layer->input_channels;
            const int32_t first_weight = (down.first * columns->taps + across.first) * count;
            /* From the last tap of one row to the first of the next. */
{% if not lists_rows %}
            const int32_t value_gap = rows->dilation * row_size - (across.count - 1) * tap_step;
{% endif %}
            const int32_t weight_gap = (columns->taps - across.count + 1) * count;

            UNROLL(1)
            for (int32_t filter = 0; filter < count; filter += {{ lanes }}) {
                {{ form.sum | c_type }} {% for lane in range(lanes) %}sum{{ lane }} = 0{{ ";" if loop.last else ", " }}{% endfor %}

                if (down.count && across.count) {
{% set start = "(corner + filter%s)" % (" / layer->multiplier" * spreads) %}
{% if lists_rows %}
                    const int8_t *const *line = input + (down.position - top);
{% endif %}
                    const {{ T }} *values = {{ read_from.row("*line", T) if lists_rows else "input" }} + {{ start }};
                    const {{ W }} *weights = filters.weights + (first_weight + filter);
                    for (int32_t rows_left = down.count, taps_left = across.count;;) {
{% for lane in range(lanes) %}
{% if lane == 0 or not spreads %}
                        const {{ F }} value{{ lane }} = {{ read.value(form, "values[%d]" % lane) }};
{% endif %}
                        sum{{ lane }} += value{{ 0 if spreads else lane }} * ({{ read.weight(form, "weights[%d]" % lane) }});
{% endfor %}
                        if (--taps_left) {
                            values += tap_step, weights += count;
                        } else if (--rows_left) {
                            values {{ "= %s + %s" % (read_from.row("*++line", T), start) if lists_rows else "+= value_gap" }}, weights += weight_gap, taps_left = across.count;
                        } else {
                            break;
                        }
                    }
                }
{% for lane in range(lanes) %}
                *output++ = result_{{ form.name }}(&filters, filter + {{ lane }}, sum{{ lane }});
{% endfor %}
            }
        }
    }
}
