/* Filters are packed in groups of four. A group has its weights, as [step][filter][16], and then:
 *   int32 biases[4], multipliers[4]; int8 shifts[4]; int32 number of its first filter. */
#if !defined(__ARM_FEATURE_MVE)
static inline uint32_t helium_word(const int8_t *bytes)
{
    const uint8_t *const from = (const uint8_t *)bytes;
    return from[0] | (uint32_t)from[1] << 8 | (uint32_t)from[2] << 16 | (uint32_t)from[3] << 24;
}

static inline uint32_t helium_dot(const int8_t *values, const int8_t *weights, int32_t count)
{
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i++) {
        sum += values[i] * weights[i];
    }
    return (uint32_t)sum;
}

static inline int32_t helium_filter(const int8_t *scaling, int32_t lane)
{
    return (int32_t)helium_word(scaling + 36) + lane;
}

static void helium_store(int8_t *pixel, const int8_t *scaling, int32_t lane, uint32_t sum,
                         int32_t zero_point, int32_t low, int32_t high)
{
    const int32_t biased = (int32_t)(sum + helium_word(scaling + 4 * lane));
    const int32_t scaled = rescale(biased, (int32_t)helium_word(scaling + 16 + 4 * lane), scaling[32 + lane]);
    pixel[helium_filter(scaling, lane)] = (int8_t)(clamp(scaled, low - zero_point, high - zero_point) + zero_point);
}
#endif
