// What the tests of the C library share.

#ifndef TESTS_H
#define TESTS_H

#include <ringmill.h>
#include <string.h>

#define SCAN "[[stage]]\nop = 'scan'\n"
#define MINUTE 60000000

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == RINGMILL_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(ringmill_last_error(), words))
#define HOLDS(span, array) CHECK((span).bytes == sizeof(array) && memcmp((span).data, array, sizeof(array)) == 0)

// The option that chooses the back end under test.
extern const char *backend;
extern const ringmill_shape words;

void check(bool holds, const char *text, const char *file, int line);

// With one lane of four slots, which hold 16 words each. `option` may be null.
ringmill_engine *open_small(const char *toml, const ringmill_shape *sources, size_t source_count, const char *option);

void test_errors(void);
void test_graphs(void);
void test_streams(void);
void test_threads(void);

#endif
