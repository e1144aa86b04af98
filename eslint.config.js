import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig(globalIgnores([".*/", "htmlcov/"]), {
  files: ["core/**/*.js", "service/**/*.js"],
  extends: [js.configs.recommended],
  languageOptions: { globals: globals.browser },
  rules: {
    eqeqeq: "error",
    "no-unused-vars": ["error", { ignoreRestSiblings: true }],
    "no-var": "error",
    "prefer-const": "error",
  },
});
