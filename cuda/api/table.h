// NVIDIA's libraries are loaded, not linked, so each is called through a table
// of function pointers.
#pragma once

// A header may rename a function with a macro, as cuMemAlloc to cuMemAlloc_v2,
// and the plain name keeps an older ABI. So a table's entry takes both its type
// and its name from the header.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TANDEM_TABLE_ENTRY(name) decltype(&::name) name;

// Calls a function of a table, and throws an Error if that fails.
#define TANDEM_CALL(table, name, ...) \
  (table).check((table).name(__VA_ARGS__), #name)
