{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
typedef struct {
    window_t window;
    int32_t channels;
} {{ name }}_t;

/* Takes four channels at a time; the last four may overlap those before. */
KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t top = first_input_row(&layer->window, first_row);
    const int32_t channels = layer->channels{{ ", row_size = layer->window.columns.input * channels" if not lists_rows }};
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(&layer->window.rows, y);
        for (int32_t x = 0; x < layer->window.output_width; x++, output += channels) {
{% if size %}
            const int32_t left = x * layer->window.columns.stride, rows = {{ size[0] }}, columns = {{ size[1] }};
{% else %}
            const taps_t across = taps_inside(&layer->window.columns, x);
            const int32_t left = across.position, rows = down.count, columns = across.count;
{% endif %}
{% if lists_rows %}
{% set values = "lines[row] + (left * channels + channel)" %}
            const int8_t *const *const lines = input + (down.position - top);
{% else %}
{% set values = "corner + (row * row_size + channel)" %}
            const int8_t *const corner = input + ((down.position - top) * row_size + left * channels);
{% endif %}

            UNROLL(1)
            for (int32_t next = 0; next < channels; next += 4) {
                const int32_t channel = next < channels - 4 ? next : channels - 4;
{% if averages %}
                int32_t sums[4] = {0, 0, 0, 0};
                UNROLL({{ size[0] if size else 1 }})
                for (int32_t row = 0; row < rows; row++) {
                    sum_pixels(sums, {{ values }}, columns, channels);
                }
                store_word(output + channel, four_means(sums, rows * columns));
{% else %}
                uint32_t largest = in_every_byte(INT8_MIN);
                UNROLL({{ size[0] if size else 1 }})
                for (int32_t row = 0; row < rows; row++) {
                    const int8_t *const values = {{ values }};
                    UNROLL({{ size[1] if size else 1 }})
                    for (int32_t tap = 0; tap < columns; tap++) {
                        largest = larger_bytes(largest, load_word(values + tap * channels));
                    }
                }
                store_word(output + channel, largest);
{% endif %}
            }
        }
    }
}
