from tests.live.support import Server

READ, WRITE = "reading-0123456789", "writing-0123456789"


def test_the_read_token_can_neither_change_items_nor_delete_a_board(tmp_path):
    with Server(tmp_path / "db", HOTRANK_READ_TOKEN=READ, HOTRANK_WRITE_TOKEN=WRITE) as server:

        def status(token, method, path="", body=None):
            headers = {"authorization": f"Bearer {token}"}
            reply = server.http.request(method, f"/v1/boards/b{path}", json=body, headers=headers)
            return reply.status_code

        assert status(WRITE, "PUT", body={"method": "net"}) == 200
        assert status(READ, "POST", "/items", [{"item": "a", "hidden": True}]) == 403
        assert status(READ, "DELETE") == 403
        assert status(READ, "GET") == 200
        assert status(WRITE, "DELETE") == 200
        assert status(READ, "GET") == 404
