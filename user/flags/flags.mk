# What the flags for .NET and clang embed.

$(BUILD)/obj/user/flags/dotnet.o: user/flags/pgoscope.targets
$(BUILD)/obj/user/flags/clang.o: $(BUILD)/gen/clang_hook.so
$(BUILD)/obj/user/flags/clang.o: private override CPPFLAGS += -Wa,-I$(BUILD)/gen

# It runs inside clang, so it gets no sanitizer.
$(BUILD)/gen/clang_hook.so: $(HOOK_SOURCE) user/flags/wrap_clang.h | $(CHECKED)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) -O2 -fPIC -shared -s $(LDFLAGS) -o $@ $<
