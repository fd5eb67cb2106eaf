import js from "@eslint/js";
import globals from "globals";

// The scripts are no modules, since browsers load none from a folder. Each names what it shares.
export default [
  js.configs.recommended,
  { languageOptions: { sourceType: "script", globals: { ...globals.browser, CATALOG: "readonly" } } },
];
