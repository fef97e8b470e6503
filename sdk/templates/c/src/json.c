#include "json.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64, REPLACEMENT = 0xFFFD };

// Each function that takes a cursor moves it past what it has read. The input ends with a NUL,
// which no rule accepts, so none reads beyond it.
typedef const char *Cursor;

static bool take(Cursor *at, const char *word) {
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0) return false;
    *at += length;
    return true;
}

static void skip_space(Cursor *at) { *at += strspn(*at, " \t\r\n"); }

static bool take_token(Cursor *at, const char *token) {
    skip_space(at);
    return take(at, token);
}

static bool take_digits(Cursor *at) {
    size_t count = strspn(*at, "0123456789");
    *at += count;
    return count > 0;
}

static bool take_utf16_unit(Cursor *at, uint32_t *unit) {
    char digits[5] = {0};
    if (!take(at, "\\u")) return false;
    strncpy(digits, *at, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) return false;
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    *at += 4;
    return true;
}

static bool take_escape(Cursor *at, uint32_t *point) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, (*at)[1], sizeof letters - 1);
    if (letter) {
        *point = (uint32_t)meanings[letter - letters];
        *at += 2;
        return true;
    }
    if (!take_utf16_unit(at, point)) return false;
    if (*point < 0xD800 || *point > 0xDFFF) return true;

    Cursor ahead = *at;
    uint32_t low;
    if (*point < 0xDC00 && take_utf16_unit(&ahead, &low) && low >= 0xDC00 && low <= 0xDFFF) {
        *point = 0x10000 + ((*point - 0xD800) << 10) + (low - 0xDC00);
        *at = ahead;
    } else {
        *point = REPLACEMENT;
    }
    return true;
}

static void append_utf8(JsonText *text, uint32_t point) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text->bytes[text->length++] = (char)(lead[more] | point >> 6 * more);
    while (more--) text->bytes[text->length++] = (char)(0x80 | (point >> 6 * more & 0x3F));
}

// The cursor is past the opening quote.
static bool read_string(Cursor *at, JsonText *text) {
    Cursor end = *at;
    for (; *end != '"'; end++) {
        if (*end == '\\') end++;
        if ((unsigned char)*end < ' ') return false;
    }
    // No escape is shorter than what it stands for.
    text->bytes = malloc((size_t)(end - *at) + 1);
    if (!text->bytes) return false;
    while (*at < end) {
        uint32_t point;
        if (**at != '\\') {
            text->bytes[text->length++] = *(*at)++;
        } else if (take_escape(at, &point)) {
            append_utf8(text, point);
        } else {
            return false;
        }
    }
    text->bytes[text->length] = '\0';
    return take(at, "\"");
}

static bool read_number(Cursor *at, JsonText *text) {
    Cursor start = *at;
    take(at, "-");
    if (!take(at, "0") && !take_digits(at)) return false;
    if (take(at, ".") && !take_digits(at)) return false;
    if (take(at, "e") || take(at, "E")) {
        if (!take(at, "+")) take(at, "-");
        if (!take_digits(at)) return false;
    }
    text->length = (size_t)(*at - start);
    text->bytes = calloc(text->length + 1, 1);
    if (text->bytes) memcpy(text->bytes, start, text->length);
    return text->bytes != NULL;
}

static bool read_value(Cursor *at, Json *value, int depth);

static bool read_members(Cursor *at, Json *parent, const char *closer, int depth) {
    if (depth == MAX_DEPTH) return false;
    if (take_token(at, closer)) return true;
    Json **link = &parent->first;
    do {
        Json *member = *link = calloc(1, sizeof *member);
        if (!member) return false;
        if (parent->type == JSON_OBJECT &&
            !(take_token(at, "\"") && read_string(at, &member->key) && take_token(at, ":"))) {
            return false;
        }
        if (!read_value(at, member, depth + 1)) return false;
        link = &member->next;
    } while (take_token(at, ","));
    return take(at, closer);
}

static JsonType take_opener(Cursor *at) {
    if (take_token(at, "{")) return JSON_OBJECT;
    if (take(at, "[")) return JSON_ARRAY;
    if (take(at, "\"")) return JSON_STRING;
    if (take(at, "true")) return JSON_TRUE;
    if (take(at, "false")) return JSON_FALSE;
    return take(at, "null") ? JSON_NULL : JSON_NUMBER;
}

static bool read_value(Cursor *at, Json *value, int depth) {
    value->type = take_opener(at);
    switch (value->type) {
    case JSON_OBJECT: return read_members(at, value, "}", depth);
    case JSON_ARRAY: return read_members(at, value, "]", depth);
    case JSON_STRING: return read_string(at, &value->text);
    case JSON_NUMBER: return read_number(at, &value->text);
    default: return true;
    }
}

static bool read_file(FILE *file, JsonText *text) {
    for (size_t room = 1 << 16; room > text->length; room *= 2) {
        char *grown = realloc(text->bytes, room);
        if (!grown) return false;
        text->bytes = grown;
        text->length += fread(grown + text->length, 1, room - text->length, file);
        if (text->length < room) {
            grown[text->length] = '\0';
            return !ferror(file);
        }
    }
    return false;
}

Json *json_read(FILE *file) {
    JsonText source = {NULL, 0};
    Json *value = calloc(1, sizeof *value);
    bool whole = value && read_file(file, &source);
    if (whole) {
        Cursor at = source.bytes;
        whole = read_value(&at, value, 0);
        skip_space(&at);
        whole = whole && at == source.bytes + source.length;
    }
    free(source.bytes);
    if (whole) return value;
    json_free(value);
    return NULL;
}

const Json *json_get(const Json *object, const char *key) {
    if (!object || object->type != JSON_OBJECT) return NULL;
    for (const Json *member = object->first; member; member = member->next) {
        if (member->key.length == strlen(key) && strcmp(member->key.bytes, key) == 0) return member;
    }
    return NULL;
}

const JsonText *json_string(const Json *object, const char *key) {
    const Json *member = json_get(object, key);
    return member && member->type == JSON_STRING ? &member->text : NULL;
}

void json_free(Json *value) {
    while (value) {
        Json *next = value->next;
        json_free(value->first);
        free(value->text.bytes);
        free(value->key.bytes);
        free(value);
        value = next;
    }
}
