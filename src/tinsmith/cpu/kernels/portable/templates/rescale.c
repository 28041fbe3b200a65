/* a * b / 2^31, with halves rounded up. */
static inline int32_t high_multiply(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (INT64_C(1) << 30)) >> 31);
}

/* value / 2^bits, with halves rounded away from zero. */
static inline int32_t rounding_shift(int32_t value, int32_t bits)
{
    const int32_t mask = (int32_t)((UINT32_C(1) << bits) - 1u);
    return (value >> bits) + ((value & mask) > (mask >> 1) + (value < 0));
}

/* value * multiplier * 2^(shift - 31), rounded twice as TensorFlow Lite Micro does. */
static inline int32_t rescale(int32_t value, int32_t multiplier, int32_t shift)
{
    if (shift > 0) {
        return high_multiply((int32_t)((uint32_t)value << shift), multiplier);
    }
    return rounding_shift(high_multiply(value, multiplier), -shift);
}
