/* {{ banner }} */
#ifndef {{ LIB }}_OP_RESOLVER_H
#define {{ LIB }}_OP_RESOLVER_H

#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

using {{ lib }}_op_resolver_t = tflite::MicroMutableOpResolver<{{ methods | length }}>;

/* Registers just the operators that the model holds. */
inline TfLiteStatus {{ lib }}_register_ops({{ lib }}_op_resolver_t &resolver)
{
{% for method in methods %}
    TF_LITE_ENSURE_STATUS(resolver.{{ method }}());
{% endfor %}
    return kTfLiteOk;
}

#endif
