# Builds a stripped library, a program and a shim, then runs the program and shows its calls.
GRAFT ?= graft

.PHONY: show clean
show: app libshim.so
	rm -rf trace
	GRAFT_OUTPUT=trace LD_PRELOAD=./libshim.so ./app
	$(GRAFT) show trace

libshop.so: shop.cpp shop.h
	$(CXX) -O2 -s -shared -fPIC shop.cpp -o $@

app: app.cpp libshop.so
	$(CXX) -O2 app.cpp -L. -lshop -Wl,-rpath,'$$ORIGIN' -o $@

whitelist.txt: libshop.so
	nm -D --defined-only libshop.so | grep ' T ' > $@

libshim.so: whitelist.txt types.txt formatters.cpp
	$(GRAFT) shim --library libshop.so --functions-from whitelist.txt \
	    --types types.txt --formatters formatters.cpp -o $@

clean:
	rm -rf app libshop.so libshim.so whitelist.txt trace
