typedef struct {
    add_scaling_t scaling;
    int32_t size, axis_count;
    struct {
        int32_t size, a_stride, b_stride;
    } axes[6];
} broadcast_add_t;

KERNEL void broadcast_add(const broadcast_add_t *layer, const int8_t *a, const int8_t *b,
                          int8_t *output, int32_t first_row, int32_t end_row, void *scratch)
{
    (void)first_row, (void)end_row, (void)scratch;

    for (int32_t i = 0; i < layer->size; i++) {
        int32_t a_index = 0, b_index = 0;
        for (int32_t axis = layer->axis_count - 1, rest = i; axis >= 0; axis--) {
            const int32_t position = rest % layer->axes[axis].size;
            rest /= layer->axes[axis].size;
            a_index += position * layer->axes[axis].a_stride;
            b_index += position * layer->axes[axis].b_stride;
        }
        output[i] = add_pair(&layer->scaling, a[a_index], b[b_index]);
    }
}
