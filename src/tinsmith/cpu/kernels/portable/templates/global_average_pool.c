typedef struct {
    int32_t height, width, channels, output_min, output_max;
} global_average_pool_t;

/* Takes the input's rows in order, and keeps a sum for each channel in between. */
KERNEL void global_average_pool(const global_average_pool_t *layer, const int8_t *input,
                                int8_t *output, int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t channels = layer->channels, pixels = (end_row - first_row) * layer->width;
    int32_t *const sums = (int32_t *)scratch;

    for (int32_t channel = 0; channel < channels; channel++) {
        int32_t sum = first_row > 0 ? sums[channel] : 0;
        for (int32_t pixel = 0; pixel < pixels; pixel++) {
            sum += input[pixel * channels + channel];
        }
        sums[channel] = sum;
        if (end_row == layer->height) {
            const int32_t mean = rounded_mean(sum, layer->height * layer->width);
            output[channel] = (int8_t)clamp(mean, layer->output_min, layer->output_max);
        }
    }
}
