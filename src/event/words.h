// The words for kinds and roles in a trace's catalog. They are part of the trace format, which the
// numbers of the enums are not. Each list is indexed by its enum and ends in NULL.
#pragma once

extern const char *const layout_kind_words[];
extern const char *const event_kind_words[];
extern const char *const field_role_words[];
extern const char *const field_showing_words[];
extern const char *const alternative_showing_words[];
