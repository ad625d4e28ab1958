#include "main.c"

static_assert(__cplusplus == 201402L, "the targets for the C header must leave a project's standard as it is");
