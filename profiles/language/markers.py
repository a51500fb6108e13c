"""Greetings, and words that tell near kin apart, which the corpora hardly have. All are model-written."""

GREETINGS = {
    "de": "hallo moin servus tschüss",
    "en": "bye cheers goodbye hello hey hiya nope okay sup thx yep",
    "es": "adiós hola",
    "nl": "doei hoi",
    "pt": "olá tchau",
    "tr": "selam",
}
MARKERS = {
    "bs": """
        bosna bosne bosni bosanski bosanskog bih hercegovina hercegovine hercegovini sarajevo sarajeva
        sarajevu tuzla tuzli zenica zenici mostaru bošnjaka bošnjaci kanton kantona kantonu federacije maraka
        kahva kahvu kahve lahko mehko hljeb hljeba sedmica sedmice sedmicu sedmici historija historije
        historiji historijski takođe tačno tačka uslov uslova uslovi uslove saradnja saradnje saradnju tokom
        učestvovati učešće saopćenje saopćeno saopćenju vjerovatno obaviještenje porodica porodice komšija
        organizovati organizovao finansijski finansiranje evropske evropi hiljada hiljade miliona procenata
        fudbal nivo nivou kompanije univerziteta nauke sistem januara februara marta aprila juna jula augusta
        septembra oktobra novembra decembra ljekar ljekara sigurnosti vijeće općine babo amidža daidža insan
    """,
    "hr": """
        hrvatska hrvatske hrvatskoj hrvatski hrvatskog hrvatskih zagreb zagreba zagrebu splitu rijeci osijeku
        županija županije sabor sabora kuna tisuća tisuće tisuću milijuna milijun tjedan tjedna tjedno tijekom
        siječnja veljače ožujka travnja svibnja lipnja srpnja kolovoza rujna listopada studenoga prosinca
        siječnju veljači ožujku travnju svibnju lipnju srpnju kolovozu rujnu listopadu prosincu tvrtka tvrtke
        tvrtki udruga udruge sustav sustava sustavu uvjet uvjeta uvjeti uvjete suradnja suradnje suradnju
        sudjelovati sudjelovanje sudionika razina razine razini povijest povijesti znanosti sveučilišta glazba
        glazbe kazalište nogomet nogometni momčad momčadi natjecanje natječaj gospodarstva gospodarski
        europske europi financijski priopćenje izvješće obitelj obitelji osobno osobito točno točka vjerojatno
        unatoč glede računalo računala izravno ravnatelj tajnik djelatnika liječnik ljekarna zrakoplov vlak
        kolodvor kruh tko netko nitko svatko opće općenito uopće nazočnosti obrane poduzeća cijelosti
    """,
    "id": """
        bisa karena uang mobil kantor toko saja mau butuh coba kapan kemarin besok senin kamis jumat maret
        juni juli agustus desember persen miliar rupiah kabupaten kecamatan provinsi pemerintah polisi
        universitas kualitas aktivitas fasilitas komunitas informasi televisi telepon ponsel akun nomor kode
        gratis ongkos diskon pesanan pengiriman paket sepeda sepatu celana kamar apotek obat dokter berbeda
        yaitu bahwa kabar pikir paham bagian layanan pelayanan karyawan perusahaan unduh unggah silakan
        nggak gak enggak banget udah aja kok dong sih deh gimana kenapa gue lagian bikin pengen kalo bilang
    """,
    "ms": """
        kerana wang kereta pejabat kedai sahaja mahu cuba semalam esok isnin khamis jumaat ahad mac jun julai
        ogos disember peratus bilion ringgit malaysia kerajaan polis parlimen universiti kualiti aktiviti
        kemudahan komuniti maklumat televisyen telefon bimbit akaun nombor kod percuma kos diskaun tempahan
        tempah penghantaran hantar dihantar menghantar basikal kasut seluar bilik farmasi ubat doktor berbeza
        iaitu bahawa khabar fikir faham bahagian perkhidmatan kakitangan syarikat sila encik cik puan awak
        nak dah je kat ni tu macam sikit betul jom teruk seronok rosak baharu projek teksi bas lori tandas
        mesyuarat cukai baki bayaran resit laluan mesej emel hubungi dijangka berkenaan selepas sebarang
        pelbagai semasa tempoh tarikh minit antarabangsa kesihatan sukan pasukan perlawanan pelancong sesiapa
    """,
}
