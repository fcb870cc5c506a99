#include "event/words.h"

#include "event/event.h"

const char *const layout_kind_words[] = {
    [LAYOUT_INTEGER] = "integer",
    [LAYOUT_BOOL] = "bool",
    [LAYOUT_ENUM] = "enum",
    [LAYOUT_ADDRESS] = "address",
    [LAYOUT_FLOAT] = "float",
    [LAYOUT_EXTENDED] = "extended",
    [LAYOUT_CHARS] = "chars",
    [LAYOUT_STRUCT] = "struct",
    [LAYOUT_ARRAY] = "array",
    [LAYOUT_STRING] = "string",
    [LAYOUT_TEXT] = "text",
    [LAYOUT_SEQUENCE] = "sequence",
    [LAYOUT_POINTER] = "pointer",
    [LAYOUT_OPTIONAL] = "optional",
    [LAYOUT_UNAVAILABLE] = "unavailable",
    [LAYOUT_PROCNAME] = "procname",
    [LAYOUT_BACKTRACE] = "backtrace",
    [LAYOUT_VARIANT] = "variant",
    NULL,
};

const char *const alternative_showing_words[] = {
    [ALTERNATIVE_HELD] = "held",
    [ALTERNATIVE_NULL] = "null",
    [ALTERNATIVE_NAME] = "name",
    [ALTERNATIVE_WRAPPED] = "wrapped",
    [ALTERNATIVE_TUPLE] = "tuple",
    [ALTERNATIVE_RECORD] = "record",
    [ALTERNATIVE_TYPED] = "typed",
    [ALTERNATIVE_PRESENT] = "present",
    [ALTERNATIVE_BASE] = "base",
    [ALTERNATIVE_CALLEE] = "callee",
    NULL,
};

const char *const event_kind_words[] = {
    [EVENT_ENTRY] = "entry",     [EVENT_RETURN] = "return",
    [EVENT_PROBE] = "probe",     [EVENT_SYSCALL] = "syscall",
    [EVENT_OFF_CPU] = "off_cpu", [EVENT_JUMP] = "jump",
    [EVENT_UNWIND] = "unwind",   NULL,
};

const char *const field_role_words[] = {
    [FIELD_ARGUMENT] = "argument", [FIELD_RESULT] = "result",
    [FIELD_CONTEXT] = "context",   [FIELD_GOROUTINE] = "goroutine",
    [FIELD_SPAN] = "span",         [FIELD_KEYED_SPAN] = "keyed_span",
    [FIELD_ERRNO] = "errno",       [FIELD_VARARGS] = "varargs",
    [FIELD_DURATION] = "duration", NULL,
};

const char *const field_showing_words[] = {
    [SHOWN_NAMED] = "named",      [SHOWN_UNNAMED] = "unnamed", [SHOWN_IF_PRESENT] = "optional",
    [SHOWN_AS_OUTPUT] = "output", [SHOWN_NEVER] = "hidden",    NULL,
};
