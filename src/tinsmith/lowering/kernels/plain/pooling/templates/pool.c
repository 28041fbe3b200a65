{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set T, is_float = value | c_type, value.kind == "f" %}
{% set S = "float" if is_float else "int32_t" %}
typedef struct {
    window_t window;
    int32_t channels;
    {{ S }} output_min, output_max;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }}, {{ T }} *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t top = first_input_row(&layer->window, first_row);
    const int32_t channels = layer->channels{{ ", row_size = layer->window.columns.input * channels" if not lists_rows }};
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(&layer->window.rows, y);
        for (int32_t x = 0; x < layer->window.output_width; x++) {
            const taps_t across = taps_inside(&layer->window.columns, x);
{% if lists_rows %}
{% set values = read_from.row("input[down.position - top + row]", T) ~ " + (across.position * channels + channel)" %}
{% else %}
{% set values = "corner + (row * row_size + channel)" %}
            const {{ T }} *const corner = input + ((down.position - top) * row_size + across.position * channels);
{% endif %}

            for (int32_t channel = 0; channel < channels; channel++) {
                {{ S }} result = {{ "0" if averages else lowest }};
                for (int32_t row = 0; row < down.count; row++) {
                    const {{ T }} *const values = {{ values }};
                    for (int32_t tap = 0; tap < across.count; tap++) {
{% if averages %}
                        result += values[tap * channels];
{% else %}
                        result = values[tap * channels] > result ? values[tap * channels] : result;
{% endif %}
                    }
                }
{% if averages and is_float %}
                result /= (float)(down.count * across.count);
{% elif averages %}
                result = rounded_mean(result, down.count * across.count);
{% endif %}
                *output++ = {{ "limit_float" if is_float else "(%s)clamp" % T }}(result, layer->output_min, layer->output_max);
            }
        }
    }
}
