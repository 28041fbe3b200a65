{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{# A depthwise convolution that gives each pixel's routine a table of its inputs. #}
typedef struct {
{% block fields %}{% endblock %}
    const int8_t *padding; /* a pixel of zero points */
    window_t window;
    int32_t channels;
    int32_t first_inside, end_inside; /* the output columns that read no padding beside them */
} {{ name }}_t;

{% block pixel %}{% endblock %}

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const window_t *const window = &layer->window;
    const int32_t top = first_input_row(window, first_row), channels = layer->channels;
    const int32_t row_size = {{ "0" if lists_rows else "window->columns.input * channels" }}, width = window->columns.taps;
    const int32_t row_step = window->rows.dilation * row_size, tap_step = window->columns.dilation * channels;
    const int8_t *taps[{{ taps }}];
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(&window->rows, y);
        const int32_t end_inside = down.count == window->rows.taps ? layer->end_inside : 0;
        int32_t offset = 0;

        for (int32_t x = 0; x < window->output_width; x++, output += channels * {{ multiplier }}) {
            if (x > layer->first_inside && x < end_inside) {
                offset += window->columns.stride * channels;
            } else {
                const taps_t across = taps_inside(&window->columns, x);
                const int32_t corner = (down.position - top) * row_size + across.position * channels;
                if (down.count * across.count < {{ taps }}) {
                    for (int32_t tap = 0; tap < {{ taps }}; tap++) {
                        taps[tap] = layer->padding;
                    }
                }
                UNROLL(1)
                for (int32_t column = 0; column < across.count; column++) {
                    int32_t tap = down.first * width + across.first + column, at = corner + column * tap_step;
                    UNROLL(1)
                    for (int32_t row = 0; row < down.count; row++, tap += width, at += row_step) {
                        taps[tap] = input{{ "[down.position - top + row]" if lists_rows }} + at;
                    }
                }
                offset = 0;
            }
{% block call %}{% endblock %}
        }
    }
}
