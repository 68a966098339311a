#include "fuzz.h"

#include "core/accounts/sg_accounts_file.h"


int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_error_t    error = { "" };
    sg_accounts_t accounts = { 0 };

    if (!sg_accounts_parse(&accounts, sg_str(data, size), &error)) {
        assert(strstr(error.text, ": "));
        return 0;
    }

    for (size_t i = 0; i < accounts.nworkspaces; i++) {
        sg_workspace_t *workspace = &accounts.workspaces[i];

        assert(sg_id_valid(workspace->id) && workspace->limits.rates->n);
        assert(sg_accounts_workspace(&accounts, workspace->id) == workspace);
    }

    sg_accounts_free(&accounts);

    return 0;
}
