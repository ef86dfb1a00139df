import pytest

from app.catalog.readers.effects import is_write

WRITE_NAMES = """
    refund_order transfer_money unlock_door stop_server lockDoor payInvoice charge_card ban_user
    withdraw_funds start_instance book_flight place_bid open_valve close_ticket turn_on_lights
    toggleAlarm purge-cache clear_history change_status publishArticle door_unlock server_stop
    chat.postMessage adminRevokeToken mark_all_as_read check_in sign_out get_or_create_cart
    refundOrderUsingGET stop_server_servers__id__stop_get merge_pull_request rotate_keys buy_shares
"""
READ_NAMES = """
    get_refund bus_stops bus_stop list_transfers refunds refund_policy transfer_history stop_times
    transfer_status stopDetails order_book order_items book_reviews block_number open_orders
    lock_status start_date close_price subscription_plans stopped_servers play_by_play archive
    can_cancel transfers_by_team search_and_list run_query release_notes change_log post_comments
"""


@pytest.mark.parametrize("name", WRITE_NAMES.split())
def test_a_get_named_for_an_action_is_a_write(name):
    assert is_write("GET", name, "/", "")


@pytest.mark.parametrize("name", READ_NAMES.split())
def test_a_get_named_for_a_noun_is_a_read(name):
    assert not is_write("GET", name, f"/{name}", "")


@pytest.mark.parametrize(
    ("name", "path", "description", "expected"),
    [
        ("", "/servers/{id}/stop", "", True),
        ("", "/server/stop", "", True),
        ("", "/api/transferMoney", "", True),
        ("", "/unlock/{door}", "", True),
        ("getServersIdReboot", "/servers/{id}/reboot", "", True),
        ("refund", "/refund", "Refunds an order.", True),
        ("refund_order", "/refund", "Returns the money to the customer.", True),
        ("book", "/book", "Books a seat.", True),
        ("get_refund", "/orders/{id}/refund", "", False),
        ("", "/orders/{id}/refund", "Returns the refund of an order.", False),
        ("", "/bus/stop/{id}", "", False),
        ("", "/routes/{id}/stops", "", False),
        ("", "/transfer/{id}", "", False),
        ("transfer_rumors", "/rumors", "Lists the latest rumors.", False),
        ("order", "/movies", "Orders the results.", False),
    ],
)
def test_the_path_and_description_classify_an_ambiguous_name(name, path, description, expected):
    assert is_write("GET", name, path, description) == expected
