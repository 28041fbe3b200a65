typedef struct {
    int32_t input_offset, output_offset, run_bytes, run_count, axis_count;
    struct {
        int32_t size, input_stride, output_stride;
    } axes[6];
} strided_copy_t;

KERNEL void strided_copy(const strided_copy_t *layer, const void *input, void *output,
                         int32_t first_row, int32_t end_row, void *scratch)
{
    int32_t from = layer->input_offset, to = layer->output_offset, positions[6] = {0};
    (void)first_row, (void)end_row, (void)scratch;

    for (int32_t run = 0; run < layer->run_count; run++) {
        if (layer->run_bytes == 1) {
            ((uint8_t *)output)[to] = ((const uint8_t *)input)[from];
        } else {
            move_bytes((const uint8_t *)input + from, (uint8_t *)output + to, layer->run_bytes);
        }
        UNROLL(1)
        for (int32_t axis = layer->axis_count - 1; axis >= 0; axis--) {
            from += layer->axes[axis].input_stride;
            to += layer->axes[axis].output_stride;
            if (++positions[axis] < layer->axes[axis].size) {
                break;
            }
            from -= positions[axis] * layer->axes[axis].input_stride;
            to -= positions[axis] * layer->axes[axis].output_stride;
            positions[axis] = 0;
        }
    }
}
