// For `lint_js` in scripts/lib/js-sdk.sh, which installs what this imports.

import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["**/target/", "web/generated/"]),
  js.configs.recommended,
  typescript.configs.strict,
  typescript.configs.stylistic,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: ["error", "smart"],
      "max-len": ["error", 100],
      "@typescript-eslint/consistent-type-imports": "error",
    },
  },
  {
    // These run in Node. The rest runs in a plugin, and tsc knows its globals.
    files: ["**/*.mjs"],
    languageOptions: { globals: { console: "readonly", process: "readonly", URL: "readonly" } },
  },
);
