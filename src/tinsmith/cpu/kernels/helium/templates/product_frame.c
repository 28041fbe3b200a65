{# What the three products have in common: their parameters and their plain C twin. #}
{% import "cpu/kernels/helium/templates/assembly.jinja" as asm %}
{% set parameters = ("const int8_t *patches", "int8_t *output", "const int8_t *groups", "int32_t count") + (("const int8_t *skip",) if add else ()) %}
/* {{ groups }} groups of filters times patches of {{ depth }} bytes, {{ self.summary() }}{{ ", plus the skip" if add }}. */
#if defined(__ARM_FEATURE_MVE)
{% set body = self.assembly() %}
{% call asm.naked(name, parameters) %}{{ body }}{% endcall %}

#else
{{ asm.twin(name, parameters) }}
{
    for (int32_t group = 0; group < {{ groups }}; group++, groups += {{ group_bytes }}) {
        for (int32_t patch = 0; patch < count; patch++) {
            for (int32_t lane = 0; lane < {{ ending.lanes }}; lane++) {
                uint32_t sum = 0;
                for (int32_t step = 0; step < {{ steps }}; step++) {
                    const int32_t start = clamp(16 * step, 0, {{ [depth - 16, 0] | max }});
                    sum += helium_dot(patches + patch * {{ patch_step }} + start, groups + 64 * step + 16 * lane, {{ [depth, 16] | min }});
                }
{% if add %}
                const int32_t at = patch * {{ output_step }} + helium_filter(groups + {{ 64 * steps }}, lane);
                const int64_t skipped = skip[at]; /* before the output, which may lie on it, is written */
{% endif %}
                helium_store(output + patch * {{ output_step }}, groups + {{ 64 * steps }}, lane, sum, {{ ending.zero_point }}, {{ ending.low }}, {{ ending.high }});
{% if add %}
                const int64_t fine = output[at] * INT64_C({{ add.multipliers[0] }}) + skipped * {{ add.multipliers[1] }} + {{ add.addend | c_value }};
                output[at] = (int8_t)clamp((int32_t)(fine >> {{ add.shift }}), {{ add_limits | join(", ") }});
{% endif %}
            }
        }
    }
}
#endif
