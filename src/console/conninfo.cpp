#include "console/conninfo.h"

#include <libpq-fe.h>

extern "C" {
#include "lib/stringinfo.h"
}

namespace pool_manager {

const char* Conninfo::get(const char* keyword) const {
  for (int i = 0; i < count; i++) {
    if (strcmp(keywords[i], keyword) == 0 && values[i][0] != '\0') return values[i];
  }
  return nullptr;
}

const char* Conninfo::port() const { return get("port") != nullptr ? get("port") : "6432"; }

const char* Conninfo::label() const {
  const char* host = get("host") != nullptr ? get("host") : get("hostaddr");
  return psprintf("%s:%s", host != nullptr ? host : "local", port());
}

const char* Conninfo::masked() const {
  StringInfoData text;
  initStringInfo(&text);
  for (int i = 0; i < count; i++) {
    appendStringInfo(&text, "%s%s=", i > 0 ? " " : "", keywords[i]);
    const char* value = secret[i] ? "********" : values[i];
    const char* quote = value[0] == '\0' || strpbrk(value, " \t\r\n,;") != nullptr ? "'" : "";
    appendStringInfoString(&text, quote);
    for (; *value != '\0'; value++) {
      if (*value == '\'' || *value == '\\') appendStringInfoChar(&text, '\\');
      appendStringInfoChar(&text, *value);
    }
    appendStringInfoString(&text, quote);
  }
  return text.data;
}

const Conninfo* parse_conninfo(const char* text) {
  PQconninfoOption* options = PQconninfoParse(text, nullptr);
  if (options == nullptr) return nullptr;

  int known = 0;
  while (options[known].keyword != nullptr) known++;
  auto* conninfo = allocate<Conninfo>(1).data();
  conninfo->keywords = allocate<const char*>(known).data();
  conninfo->values = allocate<const char*>(known).data();
  conninfo->secret = allocate<bool>(known).data();
  for (const PQconninfoOption* option = options; option->keyword != nullptr; option++) {
    if (option->val == nullptr) continue;
    const int i = conninfo->count++;
    conninfo->keywords[i] = pstrdup(option->keyword);
    conninfo->values[i] = pstrdup(option->val);
    conninfo->secret[i] = option->dispchar[0] == '*' || strstr(option->keyword, "_key") != nullptr;
  }
  PQconninfoFree(options);
  return conninfo;
}

}  // namespace pool_manager
