// The input is the file of --script. Its commands are parsed and checked, and not carried out.
#include "control/script.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // A script can name files to read. Without slashes they are all in this folder.
    scoped_strbuf text = {0};
    for (size_t i = 0; i < size; i++)
        strbuf_add_char(&text, data[i] == '/' ? '_' : (char)data[i]);
    fuzz_write_file("script", strbuf_text(&text), text.length);
    scoped_session_commands commands = {0};
    error_free(script_read("script", &commands));
    return 0;
}
