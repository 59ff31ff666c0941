// The lints for the pages of the examples and of the inspector.

import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { files: ["**/page/*.js"], languageOptions: { globals: globals.browser } }];
