/* {{ banner }} */
#ifndef {{ LIB }}_TINSMITH_CONSTANTS_H
#define {{ LIB }}_TINSMITH_CONSTANTS_H

#include <stdint.h>

{% for constant in program.constants %}
extern const {{ constant.values.dtype | c_type }} {{ lib }}_{{ constant.name }}[{{ constant.values.size }}];
{% endfor %}

#endif
