{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
/* For a window of one row. Each row is taken as an image of one column, whose rows are its pixels. */
typedef struct {
    helium_depthwise_t row;
    int32_t pixels, input_step;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
                                  int32_t first_row, int32_t end_row, void *scratch)
{
    for (int32_t y = 0; y < end_row - first_row; y++) {
        helium_depthwise(&layer->row, {{ "input[y * layer->input_step]" if lists_rows else "input + y * layer->input_step" }},
                         output + y * layer->pixels * layer->row.output_row_bytes, 0, layer->pixels, scratch);
    }
}
