{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
/* Takes the rows in strips, as many as the planes in the scratch can hold. */
typedef struct {
    void (*strip)({{ read_from.parameter(lists_rows) }}, int8_t *planes, int8_t *output, const int8_t *groups,
                  int32_t row, int32_t row_count, int32_t rows, int32_t quads);
    const int8_t *groups;
    int32_t input_height, output_row_bytes, stride, extent, padding, strip_rows;
    int32_t padded_bytes, zero_point;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
                             int32_t first_row, int32_t end_row, void *scratch)
{
    int8_t *const planes = (int8_t *)scratch;
    const int32_t first_top = first_row * layer->stride - layer->padding;
    const int32_t origin = first_top < 0 ? 0 : first_top;

    /* Transposing leaves the columns of padding as they are. */
    helium_fill(planes, layer->zero_point, layer->padded_bytes);
    for (int32_t y = first_row, rows; y < end_row; y += rows) {
        rows = end_row - y < layer->strip_rows ? end_row - y : layer->strip_rows;
        const int32_t top = y * layer->stride - layer->padding, span = (rows - 1) * layer->stride + layer->extent;
        const int32_t bottom = top + span < layer->input_height ? top + span : layer->input_height;

        layer->strip(input, planes, output, layer->groups, top - origin, bottom > origin ? bottom - origin : 0,
                     rows, (span + 3) >> 2);
        output += rows * layer->output_row_bytes;
    }
}
