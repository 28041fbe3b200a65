/* Of each of four int8 pairs, the larger or the smaller. */
{% for function, selected, comparison in (("larger_bytes", "%1, %2", ">"), ("smaller_bytes", "%2, %1", "<")) %}
HELPER uint32_t {{ function }}(uint32_t a, uint32_t b)
{
    uint32_t result = 0;
#if USE_DSP
    __asm__("ssub8 %0, %1, %2\n\tsel %0, {{ selected }}" : "=&r"(result) : "r"(a), "r"(b) : "cc");
#else
    for (int32_t bit = 0; bit < 32; bit += 8) {
        result |= ((int8_t)(a >> bit) {{ comparison }} (int8_t)(b >> bit) ? a : b) & UINT32_C(0xFF) << bit;
    }
#endif
    return result;
}

{% endfor %}
