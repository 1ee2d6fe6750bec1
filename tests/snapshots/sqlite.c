/* Uses SQLite, keeps one database open, and loses text that SQLite has allocated. */
#include <sqlite3.h>
#include <stddef.h>

static sqlite3 *database;

int main(void)
{
    static const char fill[] =
        "create table t(a primary key, b); with recursive n(i) as (select 1 union all select i + 1 "
        "from n where i < 3000) insert into t select i, hex(randomblob(40)) from n";
    sqlite3_stmt *rows;
    if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, fill, NULL, NULL, NULL) ||
        sqlite3_prepare_v2(database, "select b from t order by b", -1, &rows, NULL))
        return 1;
    for (int i = 0; i < 1000 && sqlite3_step(rows) == SQLITE_ROW; i++)
        sqlite3_mprintf("%s", sqlite3_column_text(rows, 0));
    return 0;
}
