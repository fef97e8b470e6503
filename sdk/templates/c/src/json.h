// A reader for the JSON that cas writes to the program's standard input.

#ifndef JSON_H
#define JSON_H

#include <stddef.h>
#include <stdio.h>

typedef enum {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} JsonType;

// UTF-8 with a NUL after it. It may have NULs inside too, which `length` counts.
typedef struct {
    char *bytes;
    size_t length;
} JsonText;

typedef struct Json {
    JsonType type;
    // A string's value, or a number as it was written.
    JsonText text;
    // Its name, if it is in an object.
    JsonText key;
    // An array's or an object's first member. Each member leads to the next.
    struct Json *first;
    struct Json *next;
} Json;

// Reads to the end of the file. NULL if that is not one JSON value, or does not fit in memory.
Json *json_read(FILE *file);

// NULL if `object` is NULL, is no object or has no such member, so that calls can be nested.
const Json *json_get(const Json *object, const char *key);

// The member if it is a string, and otherwise NULL.
const JsonText *json_string(const Json *object, const char *key);

void json_free(Json *value);

#endif
