// The reply is the standard output, as Markdown. If the exit status is not zero, the standard
// error is the error.

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "json.h"

static int fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    return EXIT_FAILURE;
}

static int run(const Json *invocation) {
    const JsonText *text = json_string(invocation, "text");
    if (!text || text->length == 0) text = json_string(json_get(invocation, "active"), "content");
    if (!text) return fail("no tab is open");

    // In the C locale this changes ASCII only, so the rest of the UTF-8 stays whole.
    for (size_t i = 0; i < text->length; i++) putchar(toupper((unsigned char)text->bytes[i]));
    return EXIT_SUCCESS;
}

int main(void) {
    Json *invocation = json_read(stdin);
    int status = invocation ? run(invocation) : fail("cannot read the invocation");
    json_free(invocation);
    return status;
}
