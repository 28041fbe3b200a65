typedef struct {
    uint8_t pattern[4];
    int32_t bytes;
} fill_t;

KERNEL void fill(const fill_t *layer, void *output, int32_t first_row, int32_t end_row, void *scratch)
{
    (void)first_row, (void)end_row, (void)scratch;

    for (int32_t i = 0; i < layer->bytes; i++) {
        ((uint8_t *)output)[i] = layer->pattern[i & 3];
    }
}
