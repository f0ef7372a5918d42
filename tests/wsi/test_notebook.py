import simplejpeg

import wsi
from tests.wsi.slides import tissue, write_slide


def test_results_show_themselves_and_offer_data_frames(tmp_path):
    path = write_slide(tmp_path / "slides" / "a<b>.svs", tissue(1024, 512))
    (tmp_path / "slides" / "empty.svs").touch()

    described = wsi.info([path, tmp_path / "slides" / "empty.svs"], workers=1)
    tiles = wsi.tile(path, tmp_path / "tiles", workers=1)

    assert described.tables["slides"][["Width", "Tiles"]].to_numpy().tolist() == [[1024, 8]]
    assert "a&lt;b&gt;.svs" in described._repr_html_()
    assert "empty.svs cannot be opened" in described._repr_html_()
    assert "1,024 × 512" in described[0]._repr_html_()
    assert tiles.summary in tiles._repr_html_()
    assert tiles.tables["slides"]["Kept"].tolist() == [len(tiles.tables["cases"])] == [8]
    with wsi.open_slide(path) as slide:
        assert simplejpeg.decode_jpeg(slide._repr_jpeg_()).shape == (320, 640, 3)
