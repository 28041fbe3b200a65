{% import "cpu/kernels/helium/templates/assembly.jinja" as asm %}
{% set parameters = ("void *target", "int32_t value", "int32_t bytes") %}
#if defined(__ARM_FEATURE_MVE)
{% call asm.naked(name, parameters) %}
mov r3, lr
vdup.8 q0, r1
wlstp.8 lr, r2, 2f
1:
vstrb.8 q0, [r0], #16
letp lr, 1b
2:
bx r3
{% endcall %}

#else
{{ asm.twin(name, parameters) }}
{
    for (int32_t i = 0; i < bytes; i++) {
        ((int8_t *)target)[i] = (int8_t)value;
    }
}
#endif
