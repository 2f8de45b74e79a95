// The settings of PgBouncer's [pgbouncer] section.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace pool_manager::core::pooler {

struct Version {
  int major = 1;
  int minor = 18;

  // From "1.24", "1.24.1" or the output of `pgbouncer --version`.
  static std::optional<Version> parse(std::string_view text);

  [[nodiscard]] bool is_supported() const { return since(18); }
  [[nodiscard]] bool has_peers() const { return since(19); }
  [[nodiscard]] bool tracks_parameters() const { return since(20); }
  [[nodiscard]] bool has_prepared_statements() const { return since(21); }
  [[nodiscard]] bool has_user_pool_size() const { return since(23); }
  [[nodiscard]] bool keeps_tls_links() const { return since(24); }  // over a reload
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] bool since(int release) const { return major > 1 || minor >= release; }
};

using Options = std::map<std::string, std::string>;

// In milliseconds.
inline constexpr int kDefaultQueueTimeout = 30000;
inline constexpr int kDefaultServerIdleTimeout = 300000;

// What suits any PgBouncer in front of this server.
Options default_options(Version version);

// Reads pool_manager.pooler_settings: "name = value" pairs, separated by semicolons, commas or
// white space. Throws std::invalid_argument for bad syntax or a setting that the extension owns.
Options parse_extra_options(std::string_view text);

// `extra` replaces what is in `options`, except that it adds to lists that must keep their items.
Options merged(Options options, const Options& extra);

// Those of `options` that a reload does not apply.
Options startup_options(const Options& options);

}  // namespace pool_manager::core::pooler
