# The TypeScript library. The Makefile at the top includes this.
JS_SOURCES := $(wildcard js/src/*.ts js/src/*/*.ts js/test/*.ts js/bench/*.ts js/tsconfig.json js/test/tsconfig.json)

.PHONY: js

js: js/build/.built .venv/.dev .venv/.built  ## build and test the TypeScript library; needs Node 20 and chromium
	cd js && npm run --silent lint && node --test --test-reporter=dot build/test
	$(BIN)/pytest -q -m js
	$(BIN)/python examples/embeddings_in_browser.py

js/node_modules/.package-lock.json: js/package.json js/package-lock.json
	cd js && npm ci --silent

js/build/.built: $(JS_SOURCES) js/node_modules/.package-lock.json
	cd js && rm -rf dist build && npx tsc && npx tsc -p test
	touch $@
