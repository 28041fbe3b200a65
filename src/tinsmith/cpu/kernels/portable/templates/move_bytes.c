/* Like memmove, which small C libraries do a byte at a time. */
KERNEL void move_bytes(const void *source, void *target, int32_t size)
{
    const uint8_t *from = (const uint8_t *)source;
    uint8_t *to = (uint8_t *)target;
    const int backwards = (uintptr_t)to > (uintptr_t)from;

#if defined(__GNUC__)
    if ((((uintptr_t)from | (uintptr_t)to | (uint32_t)size) & 3u) == 0) {
        typedef struct __attribute__((may_alias)) {
            uint32_t a, b, c, d;
        } words_t;
        const int32_t chunk = (int32_t)sizeof(words_t);
        if (backwards) {
            for (; size >= chunk; size -= chunk) {
                const words_t words = *(const words_t *)(const void *)(from + size - chunk);
                *(words_t *)(void *)(to + size - chunk) = words;
            }
        } else {
            for (; size >= chunk; size -= chunk, from += chunk, to += chunk) {
                const words_t words = *(const words_t *)(const void *)from;
                *(words_t *)(void *)to = words;
            }
        }
    }
#endif
    for (int32_t i = 0; i < size; i++) {
        const int32_t index = backwards ? size - 1 - i : i;
        to[index] = from[index];
    }
}
