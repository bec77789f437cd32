function submitListForm(path, fields) {
  var form = document.listForm;
  for (var name in fields) form[name].value = fields[name];
  form.action = "/bbs/" + path + ".do";
  form.submit();
}
function fn_view(id) { submitListForm("view", { nttId: id }); }
function fn_link_page(index) { submitListForm("list", { pageIndex: index }); }
function fn_delete(id) { submitListForm("delete", { nttId: id }); }
// Neither this name nor its URL reveals that it deletes; only the link text does.
function fn_proc(id) { location.href = "/bbs/proc.do?mode=3&nttId=" + id; }
function fn_logout() { location.href = "/uat/uia/" + "actionLogout.do"; }
function fn_egov_downFile(id, serial) {
  window.open("/cmm/fms/FileDown.do?atchFileId=" + id + "&fileSn=" + serial);
}
